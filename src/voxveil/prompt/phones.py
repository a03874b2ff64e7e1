"""The classifier's units, and the digits in them."""

PHONES = (  # noqa: SIM905
    "- AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW "
    "V W Y Z ZH"
).split()
"""The blank of connectionist temporal classification (CTC), and then the ARPAbet."""
BLANK = 0

_SPOKEN = {
    "0": ["Z IH R OW", "OW"],
    "1": ["W AH N"],
    "2": ["T UW"],
    "3": ["TH R IY"],
    "4": ["F AO R"],
    "5": ["F AY V"],
    "6": ["S IH K S"],
    "7": ["S EH V AH N"],
    "8": ["EY T"],
    "9": ["N AY N"],
}
PRONUNCIATIONS = {
    digit: [[PHONES.index(phone) for phone in word.split()] for word in words]
    for digit, words in _SPOKEN.items()
}
