"""Running on an NVIDIA GPU, through the driver alone."""
