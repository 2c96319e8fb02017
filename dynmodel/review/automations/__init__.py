"""Findings on automations: which records they meet, what they send and reveal, and whether they may go round."""
