"""The page on which a results folder or a gallery is seen and corrected, and its server."""
