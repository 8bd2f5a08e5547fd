"""The functions of the main namespace, by subject. They are composed from the core, and fuse."""
