"""What a library's users get beside the shared object."""
