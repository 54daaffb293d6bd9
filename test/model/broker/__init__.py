"""The model: sbmsg as its manual describes it.  It knows no database."""
