"""AGREE: identification among matrix-masked vectors, repaired and as published."""

from voxveil.research.agree.matching import PublishedMatching, RepairedMatching
from voxveil.research.agree.scheme import Agree
from voxveil.research.agree.user import PublishedUser, RepairedUser

REPAIRED = Agree("agree", RepairedUser, RepairedMatching(), max_capacity=1024)
PUBLISHED = Agree("agree-published", PublishedUser, PublishedMatching(), max_capacity=4)
