"""Watermarked features under chaotic AES (Sreedharan and Eswaran, 2021)."""

from voxveil.research.fmpm_caes.caes.scheme import PUBLISHED, REPAIRED

__all__ = ["PUBLISHED", "REPAIRED"]
