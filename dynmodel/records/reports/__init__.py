"""The document's reports, worked out and worded for one user."""

from dynmodel.records.reports.dimensions import Dimension as Dimension
from dynmodel.records.reports.dimensions import Key as Key
from dynmodel.records.reports.measures import Measure as Measure
from dynmodel.records.reports.running import ReportResult as ReportResult
from dynmodel.records.reports.running import Row as Row
from dynmodel.records.reports.running import is_offered as is_offered
from dynmodel.records.reports.running import run_report as run_report
from dynmodel.records.reports.unpublished import needs_publish as needs_publish
