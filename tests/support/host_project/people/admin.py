from django.contrib import admin

from people.models import Branch, Member

admin.site.register(Branch, search_fields=["town"], ordering=["town"])
admin.site.register(Member, fields=["email", "is_active"])
