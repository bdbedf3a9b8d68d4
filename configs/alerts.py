"""The config of a monitor's alert rules."""

from scorewatch.configs.values import Section


class AlertSettings(Section):
    """The keys of a monitor that change its alerts and none of its figures."""
