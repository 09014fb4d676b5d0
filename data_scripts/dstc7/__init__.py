"""The DSTC7 Track 2 corpus and its official files."""
