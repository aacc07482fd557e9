"""The log of corrections, which a folder of results and a gallery share: its commands, entries and replay."""
