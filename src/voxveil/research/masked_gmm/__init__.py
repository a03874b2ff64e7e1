"""Masked GMM-UBM verification (Rahulamathavan et al.), repaired and as published.

docs/methods/masked-gmm.md lists the main departures from the paper. These are the smaller ones:

- Everything stays in logarithms, because the paper's exponentials overflow.
- The exact forms keep 25 of the paper's 169 lifted entries, or 91 for full covariances. The rest
  are copies or have no weight.
- They work in integers because real masks push the sums to 10¹⁴, where float64 steps by 0.016.
- The scalar product's primes are fixed and public. Its secrets are fresh for each login.
"""

from voxveil.research.masked_gmm.protocol import EXACT_FORM, PUBLISHED_FORM, REPAIRED_FORM
from voxveil.research.masked_gmm.scheme import MaskedGmm

REPAIRED = MaskedGmm("masked-gmm", REPAIRED_FORM)
PUBLISHED = MaskedGmm("masked-gmm-published", PUBLISHED_FORM)
SPOC = MaskedGmm("masked-gmm-spoc", EXACT_FORM, scalar_product=True)
