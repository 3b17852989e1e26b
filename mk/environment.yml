# What ./bootstrap installs into .conda/ where there is no root.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - c-compiler
  - cxx-compiler
  - make
  - pkg-config
  - openmpi
  - hdf5 >=1.10 nompi*
  - jansson
  - zlib
  - libarchive
  - libmatio
  - libptscotch
  - cmocka
  - python >=3.10
