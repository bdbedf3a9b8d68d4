"""The config schema, and the errors and settings that every other layer shares."""
