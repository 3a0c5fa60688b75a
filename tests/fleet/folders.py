from typer.testing import CliRunner

from nextpick.cli.main import app


def name_backends(root, **urls):
    """Rewrites the [backends] table, which must be the last in the settings if it is there."""
    path = root / "nextpick.toml"
    before = path.read_text().partition("\n[backends]")[0]
    path.write_text(f"{before}\n[backends]\n" + "".join(f'{role} = "{url}"\n' for role, url in urls.items()))
    return root


def command(root, *arguments):
    return CliRunner().invoke(app, ["--dir", str(root), *map(str, arguments)])
