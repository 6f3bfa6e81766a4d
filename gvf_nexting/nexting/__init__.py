"""Learning to forecast: arrays in, arrays out."""
