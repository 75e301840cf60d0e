"""What every family needs of the hardware."""
