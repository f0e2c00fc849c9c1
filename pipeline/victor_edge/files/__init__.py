"""Reading files as people save them, and writing them so that a crash loses nothing."""


class InputError(Exception):
    """Something that the user gave us is wrong. The message says what and where; commands print it as it is."""
