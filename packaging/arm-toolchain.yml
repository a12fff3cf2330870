# What `make arm-check` runs on this machine: a cross-compiler and an emulator.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64
