<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="simulate">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" time="{{ suite.seconds | round(3) }}" tests="{{ suite.cases | length }}"
    {%- for attribute, verdict in [["failures", "fail"], ["errors", "inconclusive"], ["skipped", "skipped"]] %} {{ attribute }}="{{ suite.cases | selectattr("verdict", "eq", verdict) | list | length }}"{% endfor %}>
  {%- for case in suite.cases %}
    <testcase classname="{{ suite.name }}" name="{{ case.name }}">
    {%- if case.verdict == "fail" %}<failure message="{{ case.observed }}"/>
    {%- elif case.verdict == "inconclusive" %}<error message="inconclusive: {{ case.observed }}"/>
    {%- elif case.verdict == "skipped" %}<skipped message="{{ case.observed }}"/>
    {%- else %}<system-out>{{ case.observed }}</system-out>
    {%- endif %}</testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
