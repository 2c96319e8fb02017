from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.urls import path
from people.models import Branch
from rest_framework.decorators import api_view
from rest_framework.response import Response


@api_view()
def branches(request):
    return Response(",".join(str(branch.pk) for branch in Branch.objects.all()))


urlpatterns = [
    path("staff/office/", admin.site.urls),
    path("api/v1/branches/", branches),
    path("favicon.ico", login_not_required(lambda request: HttpResponse(status=204))),
]
