"""A gallery's tables, in SQLite or PostgreSQL. All SQL is here."""
