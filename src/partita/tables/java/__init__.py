"""The small part of Java that `map` accepts, parsed and interpreted here."""
