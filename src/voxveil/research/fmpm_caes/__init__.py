"""FMPM features, elephant herding and chaotic AES (Sreedharan and Eswaran, 2021)."""
