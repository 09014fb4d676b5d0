"""The CMU_DoG corpus."""
