"""A campaign's figures by day, prize and till, and the redemptions behind them."""
