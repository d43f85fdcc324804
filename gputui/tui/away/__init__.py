"""\"While you were away\": the notice and the list of runs that have ended."""
