"""The campaign form: its fields, drafts, previews and clashes. `routes.py` is the way in."""
