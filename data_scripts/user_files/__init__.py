"""Users' own samples and chat exports."""
