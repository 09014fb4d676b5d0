"""Reading sample files in any supported format."""
