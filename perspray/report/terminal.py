"""What the demo prints once its sweep is done."""

from perspray.console import say
from perspray.demo import planted_camps
from perspray.report.run import Run


def show_demo_ending(run: Run) -> None:
    say()
    if groups := run.details["corpus"]["groups"].get("clusters"):
        planted = {frozenset(camp): topic for topic, camp in planted_camps().items()}
        found = sum(frozenset(group) in planted for group in groups.values())
        say(f"Validation chose {len(groups)} clusters, and found {found} of the {len(planted)} planted camps:")
        for name, group in groups.items():
            camp = f"the camp bothered by {planted[frozenset(group)]}" if frozenset(group) in planted else "no one camp"
            say(f"  {name}: {', '.join(group)} ({camp})")
        say()
    say("That corpus was synthetic. For your own table, with a row for each item, annotator, label and text:")
    say("  perspray inspect labels.csv")
    say("  perspray sweep labels.csv")
