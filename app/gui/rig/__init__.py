"""The Rig page: setting a rig up, testing it and moving it by hand."""
