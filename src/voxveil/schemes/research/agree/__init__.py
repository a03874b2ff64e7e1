"""AGREE: identification among matrix-masked vectors, repaired and as published."""

from voxveil.schemes.research.agree.matching import PublishedMatching, RepairedMatching
from voxveil.schemes.research.agree.scheme import Agree
from voxveil.schemes.research.agree.user import PublishedUser, RepairedUser

REPAIRED = Agree("agree", RepairedUser, RepairedMatching(), max_capacity=1024)
PUBLISHED = Agree("agree-published", PublishedUser, PublishedMatching(), max_capacity=4)
