"""Masked GMM-UBM verification (Rahulamathavan et al.), repaired and as published."""

from voxveil.research.masked_gmm.protocol import EXACT_FORM, PUBLISHED_FORM, REPAIRED_FORM
from voxveil.research.masked_gmm.scheme import MaskedGmm

REPAIRED = MaskedGmm("masked-gmm", REPAIRED_FORM)
PUBLISHED = MaskedGmm("masked-gmm-published", PUBLISHED_FORM)
SPOC = MaskedGmm("masked-gmm-spoc", EXACT_FORM, scalar_product=True)
