"""`python -m kuiper` is the `kuiper` command, except that it honours DJANGO_SETTINGS_MODULE."""

import os

from kuiper import cli, startup

if __name__ == "__main__":
    startup.settings_module = os.environ.get("DJANGO_SETTINGS_MODULE") or startup.settings_module
    cli.main()
