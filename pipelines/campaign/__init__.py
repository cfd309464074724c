"""The cavity campaign: from a scenario to stored solves, models and a report."""
