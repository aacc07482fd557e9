"""Who is who, above frame-to-frame tracks. Vectors only: no images and no models."""
