# It runs the installed command: with `language: python`, pre-commit would compile this repository.
- id: anymetal-check
  name: anymetal check
  description: Compiles the project's Metal source. Install anymetal's wheel first.
  entry: anymetal check
  language: system
  files: \.(metal|msl|h|hh|hpp|hxx|inc|inl|c|cc|cpp|cxx|cu|m|mm|py|rs|swift)$|(^|/)anymetal\.toml$
  # A change to one file may break another, and the command compiles only what has changed.
  pass_filenames: false
