"""Loading a checkpoint, and replying to a file of samples."""
