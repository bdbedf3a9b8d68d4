"""Pure Polars: frames in, frames out."""
