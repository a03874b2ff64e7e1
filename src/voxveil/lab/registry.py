"""The schemes that the lab measures, by name. Each is imported only when it is named."""

from importlib.metadata import entry_points

from voxveil._util.registries import load_entry
from voxveil.errors import InvalidInputError
from voxveil.lab.contract import Scheme

ENTRY_POINT_GROUP = "voxveil.schemes"

BUILT_IN = {
    "plain": "voxveil.lab.schemes.plain:PLAIN",
    "zk-cosine": "voxveil.lab.schemes.zk_cosine:ZK_COSINE",
    "bgv": "voxveil.lab.schemes.bgv:BGV",
    "masked-gmm": "voxveil.research.masked_gmm.lab:REPAIRED",
    "masked-gmm-published": "voxveil.research.masked_gmm.lab:PUBLISHED",
    "masked-gmm-spoc": "voxveil.research.masked_gmm.lab:SPOC",
    "agree": "voxveil.research.agree.lab:REPAIRED",
    "agree-published": "voxveil.research.agree.lab:PUBLISHED",
    "agree-plda": "voxveil.research.agree.lab:REPAIRED_PLDA",
    "caes": "voxveil.research.fmpm_caes.lab:REPAIRED",
    "caes-published": "voxveil.research.fmpm_caes.lab:PUBLISHED",
    "paillier-gmm": "voxveil.research.baselines.lab.paillier_gmm:PAILLIER_GMM",
    "lsh": "voxveil.research.baselines.lab.lsh:LSH",
    "hesr": "voxveil.research.baselines.lab.hesr:HESR",
}


def scheme_locations() -> dict[str, str]:
    """Where each scheme is defined. Another package cannot take a built-in name."""
    added = (each for each in entry_points(group=ENTRY_POINT_GROUP) if each.name not in BUILT_IN)
    return BUILT_IN | {each.name: f"{each.module}:{each.attr or ''}" for each in added}


def lab_scheme(name: str) -> Scheme:
    locations = BUILT_IN if name in BUILT_IN else scheme_locations()
    if name not in locations:
        raise InvalidInputError(f"{name!r} is not a scheme. Choose from: {', '.join(locations)}.")
    scheme = load_entry(name, locations[name])
    if not isinstance(scheme, Scheme):
        raise InvalidInputError(f"{locations[name]} is not a voxveil.lab.contract.Scheme.")
    return scheme
