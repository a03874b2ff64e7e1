"""What a user can say about a gallery."""

from typing import Literal, TypedDict

from voxveil._util.settings import PathLike


class GalleryOptions(TypedDict, total=False):
    """A new gallery records all but the token. Naming different ones later is an error."""

    token: str | None
    """A token for this gallery, in place of the API key. It defaults to VOXVEIL_GALLERY_TOKEN."""
    model: PathLike | None
    scheme: str | None
    scoring: Literal["cosine", "plda"] | None
    plda: PathLike | None
    """A file from `voxveil train plda`, which implies that scoring."""
    security: int | None
    """A research scheme's security parameter."""
