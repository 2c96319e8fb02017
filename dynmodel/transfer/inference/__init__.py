"""From the rows of some tables to a proposal for the model. It reads every row, and touches no database of ours."""
