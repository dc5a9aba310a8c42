"""Support vector machines over several kernels, and their compact forms."""
