"""What a campaign will do, before it runs."""

from fairdraw.forecast.results import Forecast, Traffic
from fairdraw.forecast.simulate import forecast

__all__ = ["Forecast", "Traffic", "forecast"]
