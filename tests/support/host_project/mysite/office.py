from django.contrib.admin import AdminSite, apps


class OfficeSite(AdminSite):
    site_header = "Back office"

    def has_permission(self, request):
        return super().has_permission(request) and request.user.email.endswith("@example.com")


class OfficeConfig(apps.AdminConfig):
    default_site = "mysite.office.OfficeSite"
