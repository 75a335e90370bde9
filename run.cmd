@echo off
rem Runs one task in .venv; with no arguments, lists them. ./run does the same elsewhere.
setlocal
if not defined PYTHON (python "%~dp0.ci\tasks.py" %*) else ("%PYTHON%" "%~dp0.ci\tasks.py" %*)
