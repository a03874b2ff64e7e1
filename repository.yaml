name: Voxveil
