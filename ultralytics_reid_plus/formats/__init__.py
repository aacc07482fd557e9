"""Readers and writers of video, images, tables and MOT text."""
