"""From field records to verdicts and a site map."""
