"""A fit's short answer as HTML, which a notebook shows and with which the report opens."""

from jinja2 import Template
from markupsafe import Markup

from wmm.summary import Words, gather, in_words

# A notebook would set a name between dollar signs as mathematics, but for the last two classes.
_ANSWER = """\
<div class="wmm-answer tex2jax_ignore mathjax_ignore">
<p class="headline"><strong>{{ name }}</strong>: {{ words.headline }}</p>
{% if words.alternatives %}<ul>
{% for line in words.alternatives %}<li>{{ line }}</li>{% endfor %}
</ul>{% endif %}
<p class="verdict" style="border-left: 4px solid {{ '#0072B2' if words.ok else '#D55E00' }};
 padding-left: 0.6em"><strong>{{ "Verdict" if words.ok else "⚠ Verdict" }}</strong>:
 {{ words.verdict }}</p>
{% for line in words.scores + words.remarks %}<p>{{ line }}</p>{% endfor %}
{% if words.clusters %}<table>
<tr>{% for heading in words.clusters[0] %}<th>{{ heading }}</th>{% endfor %}</tr>
{% for cluster in words.clusters %}
<tr>{% for cell in cluster.values() %}<td>{{ cell }}</td>{% endfor %}</tr>{% endfor %}
</table>{% endif %}
{% if words.details %}<table>
{% for name, value in words.details.items() %}<tr><th>{{ name }}</th><td>{{ value }}</td></tr>
{% endfor %}</table>{% endif %}
{% for line in words.asides %}<p>{{ line }}</p>{% endfor %}
</div>"""


def of_words(name: str, words: Words) -> Markup:
    """The answer of the model called `name`."""
    return Markup(Template(_ANSWER, autoescape=True).render(name=name, words=words))


def of_model(model: object) -> str:
    """The answer of a fitted model."""
    return str(of_words(type(model).__name__, in_words(gather(model))))
