"""All that a device keeps of a gallery.

A copy of a database answers just as its original does, so the device keeps a key and a pin for
each address at which it has met the gallery. What a store says changes only its own.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from voxveil._util.framing import pack, unpack
from voxveil.device.credentials import OWN_DATABASE
from voxveil.errors import DamagedFileError
from voxveil.schemes.search.manifest import Pin

# Format 1 holds one replica and no address. An export is still that.
_ONE_REPLICA, _FORMAT = b"\x01", b"\x02"


@dataclass(frozen=True)
class Sources:
    """Where this device found the model and the PLDA. Empty means the usual place."""

    model: str = ""
    plda: str = ""


@dataclass(frozen=True)
class Replica:
    """The gallery as it was last seen at one address.

    A new key is saved before it is committed, so there are several while that is in doubt. There
    are none where the gallery is known to be gone.
    """

    address: str = OWN_DATABASE
    keys: tuple[bytes, ...] = field(default=(), repr=False)
    pin: Pin = field(default_factory=Pin)
    displaced: bool = False
    """Something else has since answered at the address, and this may yet come back."""

    @property
    def label(self) -> str:
        where = self.address or "the home's own database, or an address that was not recorded"
        return f"what was earlier at {where}" if self.displaced else where

    def as_record(self) -> bytes:
        return pack(_ONE_REPLICA, *_pin_fields(self.pin), b"", b"", *self.keys)

    def to_bytes(self) -> bytes:
        where = _encode(self.address), bytes([self.displaced])
        return pack(*where, *_pin_fields(self.pin), *self.keys)

    @classmethod
    def from_bytes(cls, data: bytes) -> Replica:
        address, displaced, version, chain, *keys = unpack(data)
        return cls(_decode(address), tuple(keys), _pin(version, chain), any(displaced))


@dataclass(frozen=True)
class Record:
    replicas: tuple[Replica, ...] = ()
    sources: Sources = field(default_factory=Sources)

    @property
    def keys(self) -> list[bytes]:
        return list(dict.fromkeys(key for replica in self.replicas for key in replica.keys))

    def at(self, address: str) -> Replica | None:
        return next((r for r in self.replicas if r.address == address and not r.displaced), None)

    def elsewhere(self, address: str) -> list[Replica]:
        """The replicas with keys, other than the one that is now at this address."""
        own = self.at(address)
        return [replica for replica in self.replicas if replica.keys and replica is not own]

    def expected_at(self, address: str) -> list[Replica]:
        """What a store there must follow from."""
        # A record that came with no address may be of the store at any.
        for own in (self.at(address), self.at(OWN_DATABASE)):
            if own and own.keys:
                return [own]
        others = self.elsewhere(address)
        return [replica for replica in others if not replica.displaced] or others

    def holding(self, replica: Replica) -> Record:
        """With this replica in place of the one at its address."""
        replicas = (replica, *self.without(self.at(replica.address)).replicas)
        return replace(
            self, replicas=tuple(sorted(replicas, key=lambda r: (r.address, r.displaced)))
        )

    def without(self, *dropped: Replica | None) -> Record:
        return replace(self, replicas=tuple(r for r in self.replicas if r not in dropped))

    def displacing(self, address: str) -> Record:
        """With nothing at this address, and the keys that were there still kept."""
        own = self.at(address)
        kept = [replace(own, displaced=True)] if own and own.keys else []
        return replace(self, replicas=(*self.replicas, *kept)).holding(Replica(address))

    def to_bytes(self) -> bytes:
        sources = _encode(self.sources.model), _encode(self.sources.plda)
        return pack(_FORMAT, *sources, *(replica.to_bytes() for replica in self.replicas))

    @classmethod
    def from_bytes(cls, data: bytes) -> Record:
        """Read a record that has been authenticated."""
        if data.startswith(pack(_ONE_REPLICA)):
            _, version, chain, model, plda, *keys = unpack(data)
            replicas = [Replica(OWN_DATABASE, tuple(keys), _pin(version, chain))]
        elif data.startswith(pack(_FORMAT)):
            _, model, plda, *packed = unpack(data)
            replicas = [Replica.from_bytes(replica) for replica in packed]
        else:
            raise DamagedFileError("The gallery's key was saved by a newer Voxveil. Upgrade.")
        return cls(tuple(replicas), Sources(_decode(model), _decode(plda)))


def _pin_fields(pin: Pin) -> tuple[bytes, bytes]:
    return pin.version.to_bytes(8, "little"), pin.chain


def _pin(version: bytes, chain: bytes) -> Pin:
    return Pin(int.from_bytes(version, "little"), chain)


def _encode(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def _decode(path: bytes) -> str:
    return path.decode(errors="surrogateescape")
