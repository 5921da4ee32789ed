"""Compiles the small plugins that make a test server behave as a hosted one."""

from pathlib import Path

from scripts.local_servers.programs import java, run


def compile_class(name, jars, folder):
    source = Path(__file__).with_name(f"{name}.java")
    run([java().with_name("javac"), "-cp", jars / "*", "-proc:none", "-d", folder, source])
