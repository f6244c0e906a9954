"""What all readers share: files, sheets, ids, numbers and dates."""
