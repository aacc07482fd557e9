"""What a results folder, a gallery and `watch` all give."""
