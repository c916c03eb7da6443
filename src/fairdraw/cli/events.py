from cyclopts import App

app = App(name="events", help="Webhooks and the event stream.")
