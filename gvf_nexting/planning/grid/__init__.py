"""How the map planner works: cost fields, regions and smoothing."""
